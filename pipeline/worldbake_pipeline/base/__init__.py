"""What every other room uses: errors, settings, reading documents, and compiling kernels."""
