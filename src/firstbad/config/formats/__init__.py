"""The kinds of file that list requirements or pins. `detect.load` reads any of them."""
