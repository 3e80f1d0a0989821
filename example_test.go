package piecewise_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise"
)

// Send a report through a folder, and receive it.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	queue := filepath.Join(folder, "queue")

	_, err = piecewise.Send(ctx, piecewise.SendOptions{
		Reader: strings.NewReader("id,city\n1,Oslo\n"), TargetName: "report.csv",
		To: []string{queue}, State: filepath.Join(folder, "state"),
	})
	if err != nil {
		log.Fatal(err)
	}

	result, err := piecewise.Receive(ctx, piecewise.ReceiveOptions{From: queue, Into: filepath.Join(folder, "inbox"), Once: true})
	for _, file := range result.Files {
		fmt.Println(file.TargetName, file.Size, err)
	}
	// Output: report.csv 15 <nil>
}
