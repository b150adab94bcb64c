package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

type call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content,omitempty"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
}

var (
	client      = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}
	completions = os.Getenv("MOCK_URL") + "/chat/completions"
	ledger      = os.Getenv("BENCH_LEDGER")
	filler      = strings.Repeat(" The tide comes in twice a day, and a little later each time.", 17)
	tools       = json.RawMessage(`[{"type": "function", "function": {"name": "fetch", "description": "Read a page",
		"parameters": {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}}}]`)
)

func requestReply(messages []message) (message, error) {
	body, err := json.Marshal(map[string]any{"model": "mock", "messages": messages, "tools": tools})
	check(err)
	response, err := client.Post(completions, "application/json", bytes.NewReader(body))
	check(err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	check(err)
	var reply struct{ Choices []struct{ Message message } }
	check(json.Unmarshal(body, &reply))
	return reply.Choices[0].Message, nil
}

func recordEffectAndCrashOnce() {
	before, _ := os.ReadFile(ledger)
	check(os.WriteFile(ledger, append(before, "paid\n"...), 0o600))
	if len(before) == 0 {
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
}

func fetch(arguments string) (string, error) {
	var args struct{ Page int }
	err := json.Unmarshal([]byte(arguments), &args)
	if ledger != "" {
		recordEffectAndCrashOnce()
	}
	return fmt.Sprintf("Page %d.%s", args.Page, filler)[:1024], err
}

// runAgent executes one run, and returns its turn count.
func runAgent(ctx dbos.Context, prompt string) (int64, error) {
	messages := []message{{Role: "user", Content: prompt}}
	for {
		model := func(context.Context) (message, error) { return requestReply(messages) }
		reply, err := dbos.RunAsStep(ctx, model, dbos.WithStepName("model"))
		if err != nil {
			return 0, err
		}
		if len(reply.Calls) == 0 {
			var answer struct{ Total int64 }
			err := json.Unmarshal([]byte(reply.Content), &answer)
			return answer.Total + 1, err
		}
		messages = append(messages, reply)
		for _, call := range reply.Calls {
			tool := func(context.Context) (string, error) { return fetch(call.Function.Arguments) }
			page, err := dbos.RunAsStep(ctx, tool, dbos.WithStepName("fetch"))
			if err != nil {
				return 0, err
			}
			messages = append(messages, message{Role: "tool", Content: page, CallID: call.ID})
		}
	}
}
