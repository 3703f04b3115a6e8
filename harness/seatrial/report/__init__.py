"""What people read: the terminal, Allure and the timeline."""
