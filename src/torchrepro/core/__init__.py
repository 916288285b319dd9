"""Pure logic: nothing here touches a process, a file, the clock or the terminal."""
