"""What `floorjax forecast` writes for one media file: tables, a page with a player, and a video."""
