package charset

import (
	"fmt"

	"golang.org/x/sys/windows"
)

var getOEMCP = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetOEMCP")

func systemName() string {
	page, _, _ := getOEMCP.Call() // it cannot fail
	return fmt.Sprintf("cp%d", page)
}
