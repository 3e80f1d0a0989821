package hook

import (
	"os/exec"
	"strconv"
)

func killChildrenOnCancel(command *exec.Cmd) {
	// Should this fail, exec kills the command itself after its WaitDelay.
	command.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(command.Process.Pid)).Run()
	}
}
