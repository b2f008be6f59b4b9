"""The steps of `plan`: expand the manifests into machines, place each, and report."""
