package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console"
	"github.com/piecewise-mft/piecewise/internal/table"
)

func tableCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "clear --into TABLE",
		Short: "Delete a table's rows",
		Long: `Delete a table's rows and forget its sources, so that they can be loaded again.
Archives, rejects and files that others put in the folder stay.`,
		Example: `  piecewise table clear --into sales
  piecewise table clear --into postgres://loader@db/shop --table customers`,
		Args: onlyFlags,
	}
	var settings config.Clear
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := load(); err != nil {
			return err
		}
		plan, err := table.Locate(settings)
		if err != nil {
			return err
		}
		if err = plan.Clear(command.Context()); err == nil {
			fmt.Println("cleared", console.Printable(plan.String()))
		}
		return ran(err, false)
	}
	return parentOf(command, "table", "Look after a table: table clear")
}
