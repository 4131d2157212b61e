"""MS lesion segmentation on FLAIR, with a U-Net that adapts to the scan at hand."""
