"""The peripheral and transition zones: found on T2 by a network, or read from the user's masks."""
