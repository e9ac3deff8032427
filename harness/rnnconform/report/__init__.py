"""Reports, each made from a `Run` alone: the terminal, the page, JUnit, Markdown, and the difference of two runs."""
