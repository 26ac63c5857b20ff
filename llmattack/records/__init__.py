"""What goes in and what comes out: settings, data readers and the run folder."""
