"""What the energies and eigenvalues of a Laplacian say about a sheaf or a model."""
