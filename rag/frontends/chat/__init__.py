"""The chat page and the JSON routes, served by Gradio."""
