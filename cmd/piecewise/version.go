package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/message"
)

// version is set by the linker for a release.
var version string

func currentVersion() string {
	if build, found := debug.ReadBuildInfo(); version == "" && found {
		return build.Main.Version
	}
	return version
}

func versionLine() string {
	return fmt.Sprintf("piecewise %s (piece format %d to %d, %s, %s/%s)\n",
		currentVersion(), message.FormatVersion, message.ExtendedFormatVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  piecewise version",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { fmt.Print(versionLine()) },
	}
}
