"""The MS lesion module inside Slicer. torch runs only in a child process."""
