"""The benchmark suite behind `fastpac bench`."""
