"""The known attacks, each written from its paper. docs/bodega.md lists where they differ from it."""
