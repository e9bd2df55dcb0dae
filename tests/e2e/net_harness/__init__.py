"""What the network tests need beyond the common harness."""
