"""Where images and labels come from: folders, archives, manifests, downloads and phantoms."""
