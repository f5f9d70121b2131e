"""Rolling origins, and the blending and calibration of what was predicted from them."""
