"""Where agents work: folders, repositories and projects."""
