"""What both modules need of Slicer: nodes, results in the scene, and the shared parts of a panel."""
