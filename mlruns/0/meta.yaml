artifact_location: file:///tmp/wt31/mlruns/0
creation_time: 1798700677634
experiment_id: '0'
last_update_time: 1798700677634
lifecycle_stage: active
name: Default
