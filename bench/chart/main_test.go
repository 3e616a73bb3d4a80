package main

import (
	"errors"
	"os"
	"testing"
)

func TestTheChartShowsThePagesFigures(t *testing.T) {
	page, pageErr := os.ReadFile(pagePath)
	have, chartErr := os.ReadFile(chartPath)
	want, err := draw(string(page))
	if err := errors.Join(pageErr, chartErr, err); err != nil {
		t.Fatal(err)
	}
	if string(have) != want {
		t.Error("the chart is out of date; run go run -C bench/chart .")
	}
}

func TestARatioOfTimesIsTurnedIntoOneOfSpeeds(t *testing.T) {
	const page = "| waits | 9 | 0.50× | none |\n| wait | 1 ms | 4 ms | 0.25× | ≤ 0.2× |\n"
	if speed, err := (entry{row: "wait", time: true}).speed(page); err != nil || speed != 4 {
		t.Errorf("got %v, %v", speed, err)
	}
	if _, err := (entry{row: "rate"}).speed(page); err == nil {
		t.Error("a missing row gave no error")
	}
}
