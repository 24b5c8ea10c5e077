//! Array programs, their eager evaluation and their Dr.Jit scripts.
