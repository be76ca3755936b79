"""The process that replays a plan. It never loads any host code of the submission."""
