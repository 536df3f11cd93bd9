"""One reader per corpus, each giving Recordings, and the simulator."""
