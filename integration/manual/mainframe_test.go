//go:build !slim

package manual_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestTheMainframeExampleRunsAsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(testtool.Checkout(), "examples", "mainframe"))); err != nil {
		t.Fatal(err)
	}
	cluster := testserver.HDFS(t)
	database := tabletest.StartPostgres(t)
	servers := strings.NewReplacer(
		"amqp://app@broker.example/?queue=to-database", testbroker.Queue(t),
		"amqp://app@broker.example/?queue=to-hdfs", testbroker.Queue(t),
		"postgres://etl@db.example/warehouse", database.URL,
		"hdfs://etl@namenode.example/warehouse/shop", cluster.Native.URL("shop"),
	)
	config := filepath.Join(dir, "warehouse.yaml")
	testtool.WriteFile(t, config, servers.Replace(testtool.ReadFile(t, config)))
	steps := examplesOf(t, "examples/mainframe/README.md")
	binary, err := testtool.BuildBinary()
	if err != nil {
		t.Fatal(err)
	}
	start := func(step int) *testtool.Process {
		return startShell(t, dir, becomeDaemon+servers.Replace(steps[step].script), pathWith(filepath.Dir(binary)), "XDG_STATE_HOME="+filepath.Join(dir, ".state"))
	}
	start(0)
	sender := start(1)
	testtool.Eventually(t, "the outbox is there", func() bool { return testtool.Exists(filepath.Join(dir, "outbox")) })
	start(2).Expect(0)
	sender.Says("deleted")

	// An extract that has lost a record on its way to the outbox.
	short := testmainframe.New(3000)
	short.Records = slices.Delete(short.Records, 5000, 5001)
	testtool.WriteFile(t, filepath.Join(dir, "outbox", "SHORT.DAT"), short.Variable())
	sender.Says("its trailer counts 9000, but it has 8999")

	want := testmainframe.New(6)
	sales := fmt.Sprintf("%d|%s|%d", want.Sales, want.Amount(), want.Items)
	const customers = "Société 1|EU\nSociété 2|US\nSociété 3|AP\nSociété 4|EU\nSociété 5|US\nSociété 6|AP"
	got := database.Query(`SELECT count(*), sum("AMOUNT"), sum(json_array_length("ITEMS"::json)) FROM shop_sales`) + "\n" +
		database.Query(`SELECT "FULL_NAME", "REGION" FROM shop_customers ORDER BY 1`)
	if got != sales+"\n"+customers {
		t.Errorf("PostgreSQL has\n%s", got)
	}
	testtool.StartCommand(t, cluster.Shell("-get", path.Join(cluster.Native.Root, "shop"), dir)).Expect(0)
	got = tabletest.Python(t, dir, `
import pyarrow.dataset as ds
rows = lambda name: ds.dataset("shop/" + name, format="orc", partitioning="hive").to_table().to_pylist()
sales = rows("sales")
print(len(sales), sum(s["AMOUNT"] for s in sales), sum(len(s["ITEMS"]) for s in sales), sep="|")
for c in sorted(rows("customers"), key=lambda c: c["CUSTOMER_ID"]):
    print(c["FULL_NAME"], c["REGION"], sep="|")`)
	if got != sales+"\n"+customers {
		t.Errorf("HDFS has\n%s", got)
	}
	if !testtool.Exists(filepath.Join(dir, "outbox", "SHORT.DAT")) {
		t.Error("the extract that was refused has gone")
	}
}
