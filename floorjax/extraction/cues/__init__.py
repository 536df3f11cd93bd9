"""Who speaks and who faces the camera, from small detectors that need no PyTorch."""
