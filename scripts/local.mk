EXTRA_DIST += scripts .ci .gitignore .clang-format .clang-tidy ruff.toml
