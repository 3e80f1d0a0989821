package bench_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// startReceiver runs one with a console, and returns a function that fetches a page.
func (a *arena) startReceiver(dir string, flags ...string) (*testtool.Process, func(path string) string) {
	port, err := testtool.FreePort()
	a.must(err)
	address := fmt.Sprint("127.0.0.1:", port)
	args := []string{"receive", "--from", "queue", "--into", "out", "--state", "tokens", "--console", address}
	receiver := testtool.Start(a, dir, append(args, flags...)...).Says("the console is at")
	token := strings.TrimSpace(testtool.ReadFile(a, filepath.Join(dir, "tokens", "console.token")))
	return receiver, func(path string) string {
		request, err := http.NewRequest(http.MethodGet, "http://"+address+path, nil)
		a.must(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		a.must(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			a.Fatalf("%s: %s %v %s", path, response.Status, err, page)
		}
		return string(page)
	}
}

func BenchmarkConsolePages(b *testing.B) {
	a := newArena(b)
	// Each file has three pieces, of which the second is lost.
	a.piecewise(a.dir, "send", a.smallFiles(5000), "--to", "queue", "--count", "1500")
	a.shell(a.dir, `mkdir -p out/.piecewise; cd queue; ls | grep '\.piece$' | awk 'NR % 3 == 2' | xargs rm`)
	first := a.fillHistory(filepath.Join(a.dir, "out", ".piecewise"))
	receiver, get := a.startReceiver(a.dir, "--overdue", "2s")
	testtool.Eventually(b, "5,000 transfers are open, and have stalled", func() bool {
		time.Sleep(time.Second)
		return strings.Contains(get("/api/overview"), `"problemCount":1000,`) && strings.Contains(get("/api/transfers"), `"count":5000,`)
	})
	slowest := 0.0
	paths := []string{
		"/", "/transfers", "/transfers?skip=4950", "/attention", "/tables", "/history", "/history?name=0000007", "/history?name=nothing",
		"/history?outcome=failed", "/history?until=400d", "/history?host=branch2-server&partner=branch3", "/story?id=" + nightlyExport(7, first).TransferID,
	}
	for _, path := range paths {
		var seconds []float64
		cpuBefore := a.cpuSeconds(receiver)
		for range rounds() {
			began := time.Now()
			get(path)
			seconds = append(seconds, time.Since(began).Seconds())
		}
		fmt.Printf("%-50s %.3f s, CPU time %.3f s\n", path, median(seconds), (a.cpuSeconds(receiver)-cpuBefore)/float64(len(seconds)))
		slowest = max(slowest, median(seconds))
	}
	a.publish(nil, fact{"A page of the console, with a million entries and 5,000 open transfers", fmt.Sprintf("%.2f s, the slowest of %d", slowest, len(paths)), "0.2 s"})
}

func BenchmarkConsoleCost(b *testing.B) {
	a := newArena(b)
	source := a.input("large.dat", testtool.Random(1), 2*gibibyte)
	cpu := map[string][]float64{}
	transfer := func(name string, pages ...string) contestant {
		return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
			receiver, get := a.startReceiver(dir)
			sender := testtool.Start(a, dir, "send", source, "--to", "queue", "--wait")
			for isDone := false; !isDone; {
				for _, page := range pages {
					get(page)
				}
				select {
				case <-sender.Ended():
					isDone = true
				case <-time.After(2 * time.Second): // as the page's script does
				}
			}
			sender.Expect(0)
			receiver.Stop()
			used := time.Duration(0)
			for _, state := range []*os.ProcessState{sender.Cmd.ProcessState, receiver.Cmd.ProcessState} {
				used += state.UserTime() + state.SystemTime()
			}
			cpu[name] = append(cpu[name], used.Seconds())
		}}
	}
	t := a.race(rounds(), transfer("open", "/", "/transfers"), transfer("closed"))
	fmt.Printf("CPU time: %.2f s open, %.2f s closed\n", median(cpu["open"]), median(cpu["closed"]))
	a.publish([]ratio{{"2 GiB, with two pages of the console open", "Piecewise with none open", t["open"], t["closed"], 1.03}})
}
