"""The paper/ folder: tables and figures at their printed size, which can be rendered again from stored figures."""
