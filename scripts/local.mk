EXTRA_DIST += scripts .ci .clang-format .clang-tidy ruff.toml
