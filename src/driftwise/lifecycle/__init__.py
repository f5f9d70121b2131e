"""Life after `fit`: decisions, explanations, monitoring and updates, from what a model file keeps."""
