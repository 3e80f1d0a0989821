package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

func tableCommand() *cobra.Command {
	parent := parentOf(loadsCommand(), "table", "Look after a table: table loads, undo or clear")
	parent.AddCommand(undoCommand(), clearCommand())
	return parent
}

func loadsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "loads --into TABLE",
		Short:   "List the files that a table has taken",
		Long:    `List a table's loads, the oldest first. "piecewise table undo" takes their numbers.`,
		Example: `  piecewise table loads --into sales`,
		Args:    onlyFlags,
	}
	var settings config.Loads
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := load(); err != nil {
			return err
		}
		plan, err := locateTable(settings.Clear, "")
		if err != nil {
			return err
		}
		loads, err := plan.Loads(command.Context())
		if err != nil {
			return ran(err)
		}
		if settings.JSON {
			return ran(printLoadsAsJSON(loads))
		}
		return ran(printLoads(loads))
	}
	return command
}

// stateOf leaves out what became of the source, which says nothing of its rows.
func stateOf(load ledger.Entry) string {
	if load.State.IsHeld() {
		return "loaded"
	}
	return string(load.State)
}

func printLoads(loads []ledger.Entry) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "LOAD\tTIME\tSTATE\tGOOD\tBAD\tFILE")
	for _, load := range loads {
		name := load.GivenName
		if load.Host != "" {
			name = load.Host + ":" + name
		}
		fmt.Fprintf(out, "%d\t%s\t%s\t%d\t%d\t%s\n", load.Number, load.LoadedAt, stateOf(load), load.Good, load.Bad, terminal.Printable(name))
	}
	return out.Flush()
}

func printLoadsAsJSON(loads []ledger.Entry) error {
	type line struct {
		Load       int64  `json:"load"`
		Time       string `json:"time"`
		State      string `json:"state"`
		File       string `json:"file"`
		SourceHost string `json:"sourceHost,omitempty"`
		KeyID      string `json:"keyId,omitempty"`
		Size       int64  `json:"size"`
		GoodRows   int64  `json:"goodRows"`
		BadRows    int64  `json:"badRows"`
		Rejects    string `json:"rejects,omitempty"`
	}
	out := json.NewEncoder(os.Stdout)
	for _, load := range loads {
		err := out.Encode(line{
			Load: load.Number, Time: load.LoadedAt, State: stateOf(load), File: load.GivenName, SourceHost: load.Host, KeyID: load.KeyID,
			Size: load.Size, GoodRows: load.Good, BadRows: load.Bad, Rejects: load.Rejects,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func undoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "undo LOAD --into TABLE",
		Short: "Take the rows of one load out of a table",
		Long: `Delete the rows of one load, so that its file can be loaded again. "piecewise table loads"
lists the numbers. In a database, this works for a load that only added rows, if they
still have a path in the column FileName that no other load has.`,
		Example: `  piecewise table undo 7 --into sales`,
	}
	var settings config.Undo
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) error {
		number, err := loadNumber(args)
		if err != nil {
			return err
		}
		if err := load(); err != nil {
			return err
		}
		plan, err := locateTable(settings.Clear, settings.FilenameColumn)
		if err != nil {
			return err
		}
		undone, err := plan.Undo(command.Context(), number)
		if err == nil {
			fmt.Println(terminal.Printable(fmt.Sprintf("undid load %d: the rows of %s are out of %s", number, undone.GivenName, plan)))
		}
		return ran(err)
	}
	return command
}

func loadNumber(args []string) (int64, error) {
	if len(args) == 1 {
		if number, err := strconv.ParseInt(args[0], 10, 64); err == nil {
			return number, nil
		}
	}
	return 0, errors.New("give the number of one load, as piecewise table loads lists it")
}

func clearCommand() *cobra.Command {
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
		plan, err := locateTable(settings, "")
		if err != nil {
			return err
		}
		if err = plan.Clear(command.Context()); err == nil {
			fmt.Println("cleared", terminal.Printable(plan.String()))
		}
		return ran(err)
	}
	return command
}

func locateTable(settings config.Clear, filenameColumn string) (*table.Plan, error) {
	return table.Locate(table.Options{Into: settings.Into, Table: settings.Table, FilenameColumn: filenameColumn}, settings.State)
}
