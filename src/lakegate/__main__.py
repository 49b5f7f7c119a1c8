from lakegate.cli import start

start()
