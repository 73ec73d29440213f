"""Speed, shown as ratios beside the peer in one run. `make bench SUITE=name` runs a module of this folder."""
