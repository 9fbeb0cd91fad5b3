"""What Context Lab keeps on disk: the store, `.decay` files and journals."""
