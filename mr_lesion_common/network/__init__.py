"""The U-Net: its description, its file, evaluation with numpy and training with torch."""
