"""What `make gpu-kit` packs, to prove the CUDA device on a machine that has a GPU and no network."""
