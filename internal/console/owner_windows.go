package console

// giveToOwnerOfFolder has nothing to do where a file inherits its folder's rights.
func giveToOwnerOfFolder(string) {}
