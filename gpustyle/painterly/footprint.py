def require_memory(*arguments):
    pass
