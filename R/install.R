# This runs once, as the package is installed, and copies the Python engine into it. pkgload uses the
# source instead. A symbolic link would install an empty package wherever git cannot make links, and a
# configure script would need a shell.
if (Sys.getenv("R_PACKAGE_NAME") == "fsdamr" && dir.exists("python")) {
  stopifnot(file.copy("python", Sys.getenv("R_PACKAGE_DIR"), recursive = TRUE, copy.date = TRUE))
}
