"""What the engines share: splits, metrics, calibration, model folders and backbones."""
