//! Failure signatures, the findings folder and its renderings.
