"""Methods that put a classical classifier, the head, on a frozen backbone's features."""
