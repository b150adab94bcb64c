// DBOS for Go, on PostgreSQL. It serves batch requests as ../README.md describes.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// runBatch executes `runs` runs, `concurrency` at a time, and returns their turn count.
func runBatch(ctx dbos.Context, name string, runs int64, concurrency int) int64 {
	var started, turns atomic.Int64
	var workers sync.WaitGroup
	for range concurrency {
		workers.Go(func() {
			for n := started.Add(1); n <= runs; n = started.Add(1) {
				id := dbos.WithWorkflowID(fmt.Sprintf("%s-%d", name, n))
				handle, err := dbos.RunWorkflow(ctx, runAgent, "Read every page.", id)
				check(err)
				turnCount, err := handle.GetResult()
				check(err)
				turns.Add(turnCount)
			}
		})
	}
	workers.Wait()
	return turns.Load()
}

func main() {
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{
		AppName:     "bench",
		DatabaseURL: os.Getenv("STORE"),
		Logger:      slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	check(err)
	dbos.RegisterWorkflow(ctx, runAgent)
	check(dbos.Launch(ctx))

	for {
		var name string
		var runs int64
		var concurrency int
		if _, err := fmt.Scanln(&name, &runs, &concurrency); err != nil {
			return
		}
		fmt.Println("turns", runBatch(ctx, name, runs, concurrency))
	}
}
