"""Pictures of the finite worlds."""
