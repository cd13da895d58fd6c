"""Infrastructure of the commands: option tables, parsing, output and exit statuses."""
