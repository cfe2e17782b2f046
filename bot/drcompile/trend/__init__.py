"""Pure: from history records to levels, creep and the next commit to bisect."""
