"""Speed (`make bench`) and the accuracy figures that `evaluate` does not give (`make accuracy`)."""
