"""Looking back at archived traffic. The command line and the web page both call this."""
