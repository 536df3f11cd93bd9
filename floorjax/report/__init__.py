"""Tables and figures as HTML, PDF, CSV and LaTeX."""
