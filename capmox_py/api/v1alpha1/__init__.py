"""The API of CAPMOX 0.7 and earlier, which most manifests still use. It is served by conversion and never stored."""
