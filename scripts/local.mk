EXTRA_DIST += scripts .clang-format .clang-tidy ruff.toml
